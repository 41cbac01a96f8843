measure = declare_dependency(
  link_with: static_library(
    'measure',
    files('stages.c', 'survey.c', 'workload.c'),
    dependencies: service,
  ),
  dependencies: service,
)
