sources = files(
  'box_edit.c',
  'console.c',
  'console_describe.c',
  'console_follow.c',
  'console_front.c',
  'control.c',
  'control_client.c',
  'job.c',
  'job_request.c',
  'raw_terminal.c',
  'requests.c',
  'terminal_filter.c',
)
