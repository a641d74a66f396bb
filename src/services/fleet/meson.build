sources = files(
  'batch.c',
  'batch_tasks.c',
  'channel.c',
  'follow.c',
  'node.c',
  'node_record.c',
  'node_serve.c',
  'node_task.c',
  'nomad_api.c',
  'nomad_claims.c',
  'nomad_exec.c',
  'nomad_frames.c',
  'nomad_jobs.c',
  'remote_requests.c',
  'result.c',
  'seed.c',
  'submit.c',
  'tasks.c',
  'tree.c',
)
fleet_parts = declare_dependency(
  link_with: static_library('fleet', sources, dependencies: headers),
  dependencies: [host, libcurl],
)
programs += {'cordon-fleet': {'sources': files('main.c'), 'dependencies': fleet_parts}}
