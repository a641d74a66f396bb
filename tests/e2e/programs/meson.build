# What the end-to-end tests run beside Cordon. None of it is installed.
executable('read-http', 'read_http.c', dependencies: lib)
shared_module('try-limits', 'try_limits.c', name_prefix: '')
shared_module('skip-time', 'skip_time.c', name_prefix: '')
executable('misbehave', 'misbehave.c', dependencies: lib)
executable('file-ops', 'file_ops.c', override_options: ['b_sanitize=none'])
