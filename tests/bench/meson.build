subdir('sockets')
if have_cuda
  subdir('kernel')
endif
