settings_deps = [base, dependency('inih')]
settings = declare_dependency(
  link_with: static_library(
    'settings',
    files(
      'settings.c',
      'settings_file.c',
      'settings_keys.c',
      'settings_rules.c',
      'settings_value.c',
    ),
    dependencies: settings_deps,
  ),
  dependencies: settings_deps,
)
