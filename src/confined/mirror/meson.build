sources = files('clone.c', 'pack.c', 'receive.c', 'writer.c')
