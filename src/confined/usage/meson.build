programs += {'cordon-usage': {'sources': files('main.c'), 'dependencies': [lib]}}
