foreach name : ['cargo', 'claude', 'codex', 'gemini', 'github', 'go', 'npm', 'opencode', 'pypi']
  configure_file(input: name + '.yaml', output: name + '.yaml', copy: true,
    install: true, install_dir: program_dir / 'profiles')
endforeach
