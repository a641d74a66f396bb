sources = files(
  'image.c',
  'image_import.c',
)
