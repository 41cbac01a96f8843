foreach name : ['client', 'consume', 'produce', 'shared_memory']
  executable(name, name + '.c', dependencies: libstructpipe)
endforeach
