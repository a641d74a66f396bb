sources = files(
  'audit.c',
  'audit_chain.c',
  'audit_feed.c',
  'audit_read.c',
  'receipt.c',
)
