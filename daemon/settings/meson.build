settings = declare_dependency(
  link_with: static_library(
    'settings',
    files(
      'settings.c',
      'settings_brokers.c',
      'settings_file.c',
      'settings_keys.c',
      'settings_rules.c',
      'settings_steps.c',
      'settings_value.c',
    ),
    dependencies: base,
  ),
  dependencies: base,
)
