io_sources += files('blocks.c', 'receiver.c', 'sockets.c', 'udp_input.c')
