sources = files(
  'change_scan.c',
  'change_scan_git.c',
  'hazards.c',
  'import.c',
  'last_diff.c',
  'patch.c',
  'patch_binary.c',
  'renames.c',
  'review.c',
  'scratch.c',
  'text_check.c',
  'unapplied.c',
)
