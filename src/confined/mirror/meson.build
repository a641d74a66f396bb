sources = files('clone.c', 'pack.c', 'writer.c')
