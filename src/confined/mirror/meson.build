sources = files('pack.c', 'writer.c')
