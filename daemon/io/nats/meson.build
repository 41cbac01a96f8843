if libnats.found()
  io_sources += files('connection.c', 'consume.c', 'nats_broker.c', 'publish.c', 'subject.c')
endif
