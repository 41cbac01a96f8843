subdir('sockets')
