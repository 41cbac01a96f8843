if libnats.found()
  executable('nats-relay', 'relay.c', dependencies: [libnats, threads], build_by_default: false)
endif
