sources = files(
  'key_file.c',
  'locked.c',
  'login.c',
  'login_import.c',
  'login_renew.c',
  'login_store.c',
  'master_key.c',
  'secret_command.c',
  'secret_text.c',
  'vault.c',
  'vault_edit.c',
  'vault_file.c',
)
