foreach name : ['cargo', 'claude', 'codex', 'gemini', 'github', 'go', 'npm', 'opencode', 'pypi']
  fs.copyfile(name + '.yaml', install: true, install_dir: program_dir / 'profiles')
endforeach
