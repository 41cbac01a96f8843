measure = declare_dependency(
  link_with: static_library(
    'measure',
    files(
      'load.c',
      'stages.c',
      'subject.c',
      'survey.c',
      'survey_sockets.c',
      'tuner.c',
      'workload.c',
    ),
    dependencies: service,
  ),
  dependencies: service,
)
