layout_deps = [settings, proto]
layout = declare_dependency(
  link_with: static_library(
    'layout',
    files(
      'carry.c',
      'compare.c',
      'dtype.c',
      'fingerprint.c',
      'json.c',
      'layout.c',
      'params.c',
      'params_file.c',
      'params_npy.c',
      'place.c',
      'record_print.c',
      'record_random.c',
    ),
    dependencies: layout_deps,
  ),
  dependencies: layout_deps,
)
