flow = declare_dependency(
  link_with: static_library(
    'flow',
    files('buffer.c', 'counters.c', 'delivery.c', 'drain.c', 'flow.c', 'framer.c', 'framing.c',
      'gnuradio.c', 'held_image.c', 'intake.c', 'regions.c', 'rejects.c', 'results.c', 'sequence.c',
      'step_log.c'),
    dependencies: engine,
  ),
  dependencies: engine,
)
