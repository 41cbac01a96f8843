subdir('sockets')
subdir('shm')
if have_cuda
  subdir('kernel')
endif
