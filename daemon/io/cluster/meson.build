io_sources += files('appender.c', 'group.c', 'herald.c', 'identity.c', 'keeper.c', 'manifest.c',
  'partition.c', 'roster.c', 'spread.c', 'topic_output.c')
