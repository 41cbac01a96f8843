subdir('file')
subdir('zmq')
