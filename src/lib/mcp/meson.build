sources = files('mcp.c')
