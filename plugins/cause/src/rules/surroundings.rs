//! Tests that depend on the network, a service, the disk or what the machine has to spare.

use super::{Rule, rule};

pub const RULES: &[Rule] = &[
    // listen EADDRINUSE: address already in use :::3000
    rule(
        "network",
        0.85,
        r"address already in use | address in use | EADDRINUSE | AddrInUse | BindException
          port is already allocated | port~.*\balready in use | port~.*\bis in use
          only one usage of each socket address | failed to bind | cannot assign requested address | EADDRNOTAVAIL",
        "Let the system pick a free port (bind to port 0), and close the server when the test ends.",
    ),
    // getaddrinfo ENOTFOUND example.test
    rule(
        "network",
        0.85,
        r"getaddrinfo | EAI_AGAIN | ENOTFOUND | gaierror | name resolution | NameResolution
          name or service not known | nodename nor servname | no such host | UnknownHost | could not resolve host
          couldn't resolve host | unable to resolve host | failed to resolve ' | name could not be resolved
          failed to lookup address | dns error | dns lookup | server misbehaving | nxdomain | network is unreachable
          network unreachable | no route to host | NoRouteToHost | ENETUNREACH | EHOSTUNREACH | host is unreachable
          host is down",
        "The test needs DNS and a real host: serve the response locally, or stub the client.",
    ),
    // dial tcp 127.0.0.1:5432: connect: connection refused
    rule(
        "network",
        0.82,
        r"connection refused | ConnectionRefused | ECONNREFUSED | actively refused | connection reset
          ConnectionReset | ECONNRESET | ECONNABORTED | connection aborted | ConnectionAborted
          connection was aborted | forcibly closed | socket hang up | RemoteDisconnected | ServerDisconnected
          server disconnected | remote end closed | other side closed | connection closed before
          connection prematurely closed | PrematureClose | response ended prematurely | IncompleteRead
          IncompleteMessage | ChunkedEncodingError | NoHttpResponse | ETIMEDOUT | ESOCKETTIMEDOUT
          connection timed out | connect timed out | connect timeout | ConnectTimeout | read timed out | ReadTimeout
          OpenTimeout | SocketTimeout | socket.timeout | read operation timed out | urlopen error | dial tcp
          read tcp | write tcp | read udp | handshake timeout | handshake timed out | handshake operation timed out
          terminated the handshake | SSLEOFError | eof occurred in violation | Client.Timeout exceeded
          failed to establish a new connection | max retries exceeded with url | net::ERR_ | NS_ERROR_NET
          NS_ERROR_CONNECTION | curl error | curl: ( | socket disconnected | server closed idle connection
          server sent goaway | use of closed network connection | UND_ERR",
        "Wait until the server accepts connections, and replace remote hosts with a local stub.",
    ),
    // TypeError: fetch failed
    rule(
        "network",
        0.6,
        r"broken pipe | BrokenPipe | EPIPE | ConnectionError | ConnectError | ConnectException | SocketException
          SocketError | SSLError | SSLException | SSLHandshake | handshake failure | bad record mac | fetch failed
          failed to fetch | network error | NetworkError | network request failed | i/o timeout | failed to connect
          unable to connect | could not connect | couldn't connect | cannot connect | can't connect
          connection closed | connection was closed | connection lost | lost connection | connection terminated
          socket closed | ClosedChannelException | transport is closing | error sending request
          error occurred while sending the request | RemoteProtocolError | unexpected end of stream
          ConnectionFailed | :econnrefused",
        "Check that the other end is up and stays up for the whole test, or stub the connection.",
    ),
    // 429 Too Many Requests
    rule(
        "external-service",
        0.88,
        r"rate limit | rate-limit | ratelimit | RateLimit | rate_limit | too many requests | TooManyRequests
          toomanyrequests | rate exceeded | ThrottlingException | throttled | quota exceeded | exceeded~.*\bquota
          insufficient_quota | RequestLimitExceeded | ThroughputExceeded | SlowDown | 429 client error | http 429
          http error 429 | status 429 | status: 429 | code 429 | code: 429",
        "The service is limiting your calls: replay recorded responses, or keep live calls out of the merge gate.",
    ),
    // HTTP Error 503: Service Unavailable
    rule(
        "external-service",
        0.78,
        r"service unavailable | ServiceUnavailable | service temporarily unavailable
          service is currently unavailable | server unavailable | bad gateway | BadGateway | gateway timeout
          gateway time-out | GatewayTimeout | server error:~.*\bfor url | client error:~.*\bfor url
          overloaded_error | is overloaded | no healthy upstream | upstream connect error | http 502 | http 503
          http 504 | error 502 | error 503 | error 504 | status 502 | status 503 | status 504 | status: 502
          status: 503 | status: 504 | code 502 | code 503 | code 504 | code: 502 | code: 503 | code: 504 | code=503
          HfHubHTTPError | try again later",
        "A service that the test calls was down: stub it, or keep live calls out of the merge gate.",
    ),
    // ContainerLaunchException: Container startup failed
    rule(
        "external-service",
        0.84,
        r"ContainerLaunchException | ContainerFetchException | container startup failed | could not start container
          failed to start container | valid docker environment | docker daemon | error response from daemon
          failed to pull image | ImagePullBackOff | ErrImagePull | database system is starting up
          database system is shutting down | server has gone away | ServerSelectionTimeout | NoBrokersAvailable
          NoHostAvailable | NoNodeAvailable | LEADER_NOT_AVAILABLE | redis is loading | CLUSTERDOWN | etcdserver:
          SessionNotCreated | session not created | chrome not reachable",
        "Wait for the service's own readiness check before the first test, and pin its image.",
    ),
    // urllib.error.HTTPError: HTTP Error 500: Internal Server Error
    rule(
        "external-service",
        0.55,
        r"internal server error | InternalServerError | http error | HTTPError | HTTPStatusError
          HttpServerErrorException | server returned http response code | remote server returned an error
          does not indicate success | request failed with status code | an error occurred~.*\bwhen calling the
          code = unavailable | UNAVAILABLE | APIError | ApiException | APIStatusError | http 500 | 403 forbidden",
        "If this response came from a real service, stub it or replay a recording.",
    ),
    // java.lang.OutOfMemoryError: Java heap space
    rule(
        "resource",
        0.9,
        r"out of memory | OutOfMemory | MemoryError | cannot allocate memory | ENOMEM | bad_alloc
          memory allocation of~.*\bfailed | allocation failed | failed to allocate | unable to allocate
          can't allocate | could not allocate | allowed memory size | gc overhead limit | java heap space | OOMKilled
          oom-kill | not enough memory | insufficient memory | paging file is too small | ERR_WORKER_OUT_OF_MEMORY
          ERR_INSUFFICIENT_RESOURCES",
        "Find what grows from test to test, or run fewer workers at once.",
    ),
    // OSError: [Errno 24] Too many open files
    rule(
        "resource",
        0.9,
        r"too many open files | EMFILE | ENFILE | filedescriptor out of range | can't start new thread
          unable to create~.*\bthread | failed to create~.*\bthread | failed to spawn thread | can't create thread
          pthread_create | cannot fork | fork: retry | too many connections | too many clients
          remaining connection slots | max number of clients | pool exhausted | pool is exhausted | PoolExhausted
          PoolTimedOut | PoolTimeout | queuepool limit | connection is not available, request timed out
          obtain a connection from the pool | obtaining a connection from the pool
          connection from the connection pool | timeout acquiring a connection
          timeout waiting for connection from pool | no buffer space | ENOBUFS | inotify~.*\blimit
          number of file watchers | insufficient system resources",
        "Something leaks files, threads or connections: close them in teardown, or run fewer workers at once.",
    ),
    // No space left on device
    rule(
        "resource",
        0.9,
        r"no space left | ENOSPC | StorageFull | disk quota exceeded | not enough space on the disk | disk is full
          disk full | insufficient disk space",
        "Delete what the tests write, or give the machine more disk.",
    ),
    // signal: killed
    rule(
        "resource",
        0.55,
        r"resource temporarily unavailable | EAGAIN | ResourceWarning | signal: killed | SIGKILL | exit code 137
          exit status 137 | exited with code 137 | page crashed | target crashed | tab crashed | memory leak
          LeakSanitizer | RESOURCE_EXHAUSTED | ResourceExhausted | BrokenProcessPool",
        "Close what each test opens, and check whether the machine ran out of memory or processes.",
    ),
    // EBUSY: resource busy or locked, rmdir 'out'
    rule(
        "filesystem",
        0.8,
        r"directory not empty | directory is not empty | DirectoryNotEmpty | ENOTEMPTY | EBUSY | resource busy
          text file busy | ETXTBSY | ExecutableFileBusy | used by another process | cannot access the file
          sharing violation | winerror 32 | winerror 5 | EPERM | access is denied | access to the path
          AccessDeniedException | failed to delete | unable to delete | could not delete | cannot delete
          failed to remove | tempdir removeall | stale file handle | FileSystemException | FileExistsError
          file exists | EEXIST | FileAlreadyExists | file already exists",
        "Close files and stop child processes before cleaning up, and give each test its own temporary folder.",
    ),
    // ENOENT: no such file or directory, open 'out.json'
    rule(
        "filesystem",
        0.58,
        r"no such file or directory | ENOENT | FileNotFound | NoSuchFile | DirectoryNotFound | cannot find the file
          cannot find the path | could not find file | could not find a part of the path | file not found
          file does not exist | directory does not exist | permission denied | PermissionError | PermissionDenied
          EACCES | read-only file system | NotADirectory | IsADirectory | ENOTDIR | EISDIR | failed to open stream
          bad file descriptor | EBADF | file name too long | filesystem_error | cross-device link",
        "Give each test its own temporary folder, and wait for the writer to finish before reading.",
    ),
];
