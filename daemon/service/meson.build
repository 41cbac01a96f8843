service_deps = [checkpoint, io, dependency('libmicrohttpd'), dependency('libsystemd')]
service = declare_dependency(
  link_with: static_library(
    'service',
    files(
      'control.c',
      'control_path.c',
      'control_request.c',
      'http.c',
      'listener.c',
      'metrics.c',
      'reload.c',
      'saver.c',
      'service.c',
      'signals.c',
      'snapshot.c',
      'status.c',
    ),
    dependencies: service_deps,
  ),
  dependencies: service_deps,
)
