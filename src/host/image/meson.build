sources = files(
  'image.c',
  'image_import.c',
  'metadata.c',
  'reference.c',
  'store.c',
)
