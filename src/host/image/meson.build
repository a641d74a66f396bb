sources = files(
  'image.c',
  'image_import.c',
  'metadata.c',
)
