net_deps = [base, proto, transform, libzmq]
net = declare_dependency(
  link_with: static_library(
    'net',
    files(
      'announcement.c',
      'auth.c',
      'buffer.c',
      'channel.c',
      'connection.c',
      'endpoint.c',
      'fit.c',
      'handshakes.c',
      'keys.c',
      'message.c',
      'network.c',
      'output.c',
      'peers.c',
      'router.c',
      'senders.c',
      'sequencer.c',
      'subscriptions.c',
      'zmq_hooks.c',
      'zmq_util.c',
    ),
    dependencies: net_deps,
  ),
  dependencies: net_deps,
)
