executable('udp-load', 'load.c', dependencies: base)
