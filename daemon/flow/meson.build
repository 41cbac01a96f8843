flow = declare_dependency(
  link_with: static_library(
    'flow',
    files('buffer.c', 'counters.c', 'delivery.c', 'drain.c', 'flow.c', 'held_image.c',
      'regions.c', 'rejects.c', 'results.c', 'step_log.c'),
    dependencies: engine,
  ),
  dependencies: engine,
)
