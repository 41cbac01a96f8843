# What a wheel has beside the program and the engine.
install_subdir('../../proto/python/structpipe', strip_directory: true,
  exclude_directories: '__pycache__', install_dir: package_dir)

# A libmagic reads only the database of its own version.
magic_database = '/usr/share/misc/magic.mgc'
if not fs.is_file(magic_database)
  error('there is no', magic_database + '. On Debian or Ubuntu: sudo apt-get install libmagic-mgc')
endif
configure_file(input: magic_database, output: 'magic.mgc', copy: true, install_dir: package_dir)
