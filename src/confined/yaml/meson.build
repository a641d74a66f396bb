programs += {'cordon-yaml': {'sources': files('main.c'), 'dependencies': [lib, jansson, libyaml]}}
