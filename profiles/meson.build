foreach name : [
  'apt', 'cargo', 'claude', 'codex', 'conda', 'docker', 'gemini', 'github', 'go', 'gradle', 'maven',
  'npm', 'opencode', 'pypi',
]
  fs.copyfile(name + '.yaml', install: true, install_dir: program_dir / 'profiles')
endforeach
