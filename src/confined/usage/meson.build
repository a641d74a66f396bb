usage_sources = files('main.c')
