bundle = custom_target(
  'bundle',
  output: 'bundle.c',
  depfile: 'bundle.d',
  command: [python, files('../../packaging/bundle.py'), '@OUTPUT@', meson.project_source_root(), chart_js],
)
service_deps = [checkpoint, io, needs['libmicrohttpd'], needs['libsystemd']]
service = declare_dependency(
  link_with: static_library(
    'service',
    files(
      'control.c',
      'control_packet.c',
      'control_path.c',
      'control_request.c',
      'http.c',
      'listener.c',
      'metrics.c',
      'monitor.c',
      'reload.c',
      'saver.c',
      'service.c',
      'signals.c',
      'snapshot.c',
      'status.c',
      'tap.c',
    ),
    bundle,
    dependencies: service_deps,
  ),
  dependencies: service_deps,
)
