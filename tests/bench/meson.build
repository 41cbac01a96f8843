subdir('sockets')
subdir('shm')
subdir('udp')
if have_cuda
  subdir('kernel')
endif
subdir('nats')
