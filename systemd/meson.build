# Both units come from one file, so that the sandbox is written once.
foreach unit, instance : {'structpipe': 'structpipe', 'structpipe@': '%i'}
  configure_file(
    input: 'structpipe.service.in',
    output: unit + '.service',
    configuration: {
      'description': instance == '%i' ? 'structpipe pipeline %i' : 'structpipe pipeline',
      'program': get_option('prefix') / get_option('bindir') / 'structpipe',
      'settings': settings_dir / instance + '.conf',
    },
    install_dir: 'lib/systemd/system',
  )
endforeach
install_data('sysusers.conf', rename: 'structpipe.conf', install_dir: 'lib/sysusers.d')
