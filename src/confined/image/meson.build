image_parts = declare_dependency(sources: files('document.c'))
programs += {'cordon-image': {'sources': files('main.c'), 'dependencies': [image_parts, lib, jansson]}}
