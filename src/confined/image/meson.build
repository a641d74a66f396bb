sources = files('document.c')
