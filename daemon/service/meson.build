service_deps = [engine, net, dependency('libmicrohttpd'), dependency('libsystemd')]
service = declare_dependency(
  link_with: static_library(
    'service',
    files(
      'admission.c',
      'control.c',
      'control_path.c',
      'control_request.c',
      'counters.c',
      'delivery.c',
      'drain.c',
      'http.c',
      'landing.c',
      'metrics.c',
      'own_frames.c',
      'pipeline.c',
      'regions.c',
      'rejects.c',
      'reload.c',
      'request.c',
      'service.c',
      'status.c',
      'streak.c',
    ),
    dependencies: service_deps,
  ),
  dependencies: service_deps,
)
