# What `meson install` adds to the program, the library and the units.
data_dir = get_option('datadir')
doc_dir = data_dir / 'doc/structpipe'
annotated_settings = files('../config/structpipe.conf')

meson.add_install_script('install_settings.sh', annotated_settings, settings_dir)

install_headers('../kernels/device/tile.cuh', subdir: 'structpipe')
install_data('../LICENSE', '../README.md', install_dir: doc_dir)
install_subdir('../docs', install_dir: doc_dir)
install_subdir(
  '../config',
  strip_directory: true,
  exclude_files: ['detector/.gitignore', 'detector/gain.npy'],
  exclude_directories: 'detector/__pycache__',
  install_dir: data_dir / 'structpipe/examples',
)
foreach example : ['cluster', 'feed', 'fence', 'fm_radio', 'lidar', 'market', 'sine_transform', 'spectrometer', 'xray']
  install_subdir(
    '../examples' / example,
    exclude_directories: '__pycache__',
    install_dir: data_dir / 'structpipe/examples',
  )
endforeach
install_subdir('../kernels/transforms', install_dir: data_dir / 'structpipe')
install_data(
  'completion.bash',
  rename: 'structpipe',
  install_mode: 'rw-r--r--',
  install_dir: data_dir / 'bash-completion/completions',
)

manual = find_program('manual.py')
pages = {'structpipe.conf.5': annotated_settings}
if meson.can_run_host_binaries()
  pages += {'structpipe.1': structpipe}
endif
foreach page, source : pages
  section = page.split('.')[-1]
  custom_target(
    page,
    input: source,
    output: page,
    command: [manual, section, meson.project_version(), settings_dir, '@INPUT@'],
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + section,
  )
endforeach
