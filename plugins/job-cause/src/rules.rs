//! How tools word each kind of failure. The notation is that of [`flakehost_plugin::phrases`], and each phrase has an
//! example in `examples.txt`.

/// How far a line can be believed. On one line, the first rule that matches decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// A tool says that building failed, which a fault of the machine also makes it say.
    BuildFailed,
    /// An exit code or signal that usually has one meaning.
    Hint,
    /// A dependency does not exist, which clients also say when they cannot reach the registry.
    Missing,
    /// A connection or a server failed. The lines round it tell whose.
    Connection,
    /// A named service or tool failed.
    Service,
    /// The machine ran out of something, which breaks everything else.
    Exhausted,
    /// A compiler or linter points at the source.
    Diagnostic,
    /// The CI service says why it ended the job.
    Ended,
}

pub struct Rule {
    pub category: &'static str,
    pub weight: Weight,
    pub phrases: &'static str,
}

const fn rule(category: &'static str, weight: Weight, phrases: &'static str) -> Rule {
    Rule { category, weight, phrases }
}

#[rustfmt::skip]
pub const RULES: &[Rule] = &[
    rule("runner-lost", Weight::Ended, r"
        runner has received a shutdown signal | lost communication with the server | we stopped hearing from agent
        agent has received a shutdown signal | was not acquired by runner | exited with status -1 (agent lost)
        job failed (system failure): aborted: terminated | job failed (system failure): ~.*(not found|deleted|evicted|disrupted)
        agent went offline during the build | slave went offline during the build | agentofflineexception | agent was removed
        channelclosedexception | unexpected termination of the channel | requestabortedexception | removednodecause
        backing channel ~.* is disconnected | wrapper script does not seem to be touching the log file
        the node was low on resource"),
    rule("job-timeout", Weight::Ended, r"
        has exceeded the maximum execution time | ^the action ~.* has timed out after | ^the task has timed out
        ran longer than the maximum time | job failed: execution took longer than | no output has been received in the last
        exceeded the maximum time limit for jobs | too long with no output | build timed out (after | timeout has been exceeded
        cancelling nested steps due to timeout | ^timeout (~\d+ minutes\) reached"),
    rule("disk-full", Weight::Exhausted, r"
        no space left on device | not enough space on the disk | disk quota exceeded | enospc~\b(:? [^s]|$|[^: ]) | database or disk is full
        don't have enough free space in
        out of diskspace | error_disk_full | ephemeral local storage usage exceeds | more space needed on the"),
    rule("out-of-memory", Weight::Exhausted, r"
        out of memory | outofmemoryerror~(:|$) | outofmemoryexception | cannot allocate memory | ^memoryerror | arraymemoryerror
        insufficient memory for the java runtime | gc overhead limit exceeded | java heap space | could not reserve enough space for
        oomkilled~([^:=]|$|[:=] ?true) | oom-kill | std::bad_alloc | memory allocation of ~\d+ bytes failed | virtual memory exhausted
        allowed memory size of ~\d+ bytes exhausted | killed signal terminated program | terminated with signal 9 | failed to allocate memory
        paging file is too small | err_worker_out_of_memory | out of heap space | jvm garbage collector is thrashing | can't allocate memory
        internal compiler error: killed | unable to execute command: killed"),
    rule("ai-provider", Weight::Service, r"
        overloaded_error | insufficient_quota | tokens per ~(min|day) | model is ~(currently )?overloaded | credit balance is too low
        exceeded your current quota | rate_limit_error | rate limit reached for ~(model|gpt|\S+ in organization) | api error: ~(429|5\d\d)
        openai.~(error\.)?(ratelimit|apiconnection|apitimeout|internalserver|serviceunavailable) | ai_retryerror
        anthropic.~(ratelimit|apiconnection|apitimeout|internalserver|overloaded) | litellm.~(exceptions\.)?(ratelimit|serviceunavailable|internalserver|timeout)"),
    rule("rate-limited", Weight::Service, r"
        too many requests | toomanyrequests | rate limit exceeded | secondary rate limit | pull rate limit
        rate limit ~(already exceeded|reached|hit) | exceeded ~(a |the |your )?(\w+ )?rate limit | rate exceeded | throttlingexception
        being rate limited | npm ~(err!|error) code e429 | ratelimitexceeded | abuse detection mechanism
        returned error: 429 | status code~:? 429\b | http ~(error |status |response: )?429\b | response: 429 | status: 429"),
    rule("ci-service", Weight::Service, r"
        failed to download action | failed to download archive '~.*attempts | failed to resolve action download info
        failed to ~(createartifact|finalizeartifact|listartifacts|getsignedartifacturl): (unable to make|failed to make|.*\b5\d\d\b)
        artifact storage quota has been hit | artifact ~(upload|download) failed after | cache service responded with ~(429|5)
        our services aren't available right now | github actions has encountered an internal error | failed to get id token
        uploading artifacts ~.*to coordinator.* (5\d\d|error) | downloading artifacts from coordinator~.* (5\d\d|error)
        remote: internal server error | gitlab is currently unable to handle this request | couldn't respond to your request in time
        no server is currently available to service your request | an error occurred while generating the build script
        job was not started because ~(recent account|your account)"),
    rule("service-startup", Weight::Service, r"
        dependency failed to start | container ~\S+ is unhealthy | failed to initialize container | one or more containers failed to start
        service ~\S+ probably didn't start properly | container startup failed | containerlaunchexception | timed out waiting for container
        timed out waiting ~\d+ms from config.webserver | process from config.webserver ~(was not able to start|exited early)
        timed out waiting for: ~(http|tcp) | address already in use | eaddrinuse | port is already allocated | wait-for-it~.*timeout occurred
        the database system is starting up | can't connect to local ~(mysql )?server | is the server running ~(locally|on)
        timeout waiting for emulator to boot | unable to boot ~(the )?(simulator|device)
        failed to launch ~(the )?(browser|chrom) | chrome failed to start | devtoolsactiveport file doesn't exist | have not captured in ~\d+ ms
        cannot start ~(chrome|firefox|phantomjs) | cypress ~(verification timed out|failed to (start|verify that your server|make a connection))
        server ~(failed to|did not|didn't|never) (start|come up|become (ready|healthy)|became (ready|healthy)) | timed out waiting for the condition
        timed out waiting for ~.*(to start|to be ready|to become|to come up|server|port \d)"),
    rule("runner-environment", Weight::Service, r"
        cannot connect to the docker daemon | docker daemon is not running | while trying to connect to the docker daemon
        could not find a valid docker environment | error during connect: | pod failed to come online | job failed (system failure)
        oci runtime create failed~.*(cgroup|nvidia|timeout|resource)
        could not get lock /var | unable to acquire the dpkg frontend lock | dpkg was interrupted | index.lock': file exists
        no acceptable c compiler found | c compiler cannot create executables | no cmake_~c(xx)?_compiler could be found
        java_home ~(is not set|is set to an invalid|.*not defined correctly) | could not find any visual studio installation
        sdk location not found | xcode-select: error | invalid active developer path | unable to find a ~(destination|device) matching
        no cuda gpus are available | nvidia-smi has failed | found no nvidia driver | driver/library version mismatch | uncorrectable ecc error
        could not select device driver | too many open files | system limit for number of file watchers | read-only file system
        fork: ~(retry: )?resource temporarily unavailable | unable to create ~(new )?native thread | text file busy | stale file handle
        cannot open display | missing x server | host system is missing dependencies | only supports chrome version
        version `glibc~.*not found | unable to delete ~'.*tried \d+ times | failed to clean the workspace
        because it is being used by another process | ebusy: resource busy or locked | hdiutil: ~.*resource busy | input/output error"),
    rule("worker-crash", Weight::Service, r"
        forked vm terminated without | gradle build daemon disappeared | process 'gradle ~(test executor|worker daemon) \d+' finished with non-zero
        fatal error has been detected by the java runtime | worker exited unexpectedly | jest worker ~(encountered \d+ child|process.*was terminated)
        worker process exited unexpectedly | node down: not properly terminated | worker '~gw\d+' crashed | brokenprocesspool
        test host process crashed | renderer process just crashed | ^fatal python error: ~(segmentation|abort|bus|illegal)
        windows fatal exception: access violation | internal compiler error | [bug] segmentation fault | panic(main thread): segmentation
        disconnected~.*because no message in | err_ipc_channel_closed | server terminated abruptly | worker process ~.*(died|crashed)
        test runner ~(exited|crashed) (with|before) | browser ~(has disconnected|crashed) | msb4166 | error occurred in starting fork"),
    rule("unknown", Weight::Service, r"could not transfer ~.*(unauthorized|not authorized|authentication failed|blocked mirror|https required)"),
    rule("package-registry", Weight::Service, r"
        hash sum mismatch | mirror sync in progress | ^e: failed to fetch | could not ~(get|head) '.*(received status code (403|5)|timed out) | failed to download metadata for repo | cannot download repomd.xml
        cannot find a valid baseurl | all mirrors were ~(already )?tried | no more mirrors to try | temporary error (try again later)
        npm ~(err!|error) (network|code (e5\d\d|econnreset|etimedout|eai_again|enotfound|err_socket_timeout|econnrefused))
        err_pnpm_~(meta_fetch_fail|fetch_5) | condahttperror: http ~(000|5) | gem::remotefetcher::~(unknownhost|fetch)error
        could not fetch specs from | could not reach host | unable to load the service index for source | cdn: trunk ~.*couldn't be downloaded
        could not transfer ~(artifact|metadata) | failed to transfer ~.* from http"),
    rule("network", Weight::Connection, r"
        could not resolve host | couldn't resolve host | temporary failure ~(in name resolution|resolving) | name or service not known
        unable to resolve host | no such host | nodename nor servname | getaddrinfo ~(enotfound|failed) | eai_again | unknownhostexception
        server misbehaving | dns error | failed to lookup address | err_name_not_resolved | remote name could not be resolved
        econnreset | econnrefused | etimedout | esockettimedout | enetunreach | ehostunreach | socket hang up | und_err_~(connect_timeout|socket)
        connection ~(timed out|reset|refused|aborted|broken|was reset|closed by|was forcibly closed|attempt failed) | actively refused it
        connect timed out | read timed out | operation timed out | read operation timed out | i/o timeout | network is unreachable | no route to host
        handshake ~(timeout|timed out) | client.timeout exceeded | httpclient.timeout of | request timeout: | socket disconnected before secure
        context deadline exceeded | deadlineexceeded | max retries exceeded with url | incompleteread | remotedisconnected | sockettimeoutexception
        remote end hung up unexpectedly | ^fatal: early eof | rpc failed; ~(curl|http 5) | gnutls_handshake() failed | gnutls recv error | ssl_error_syscall
        remote host ~(terminated the|closed connection during) handshake | ssl peer shut down incorrectly | nohttpresponseexception
        unexpected_eof_while_reading | eof occurred in violation of protocol | premature end of content-length | stream error: stream id
        curl: (~(5|6|7|18|28|35|52|55|56|92)\) | failed to connect to | couldn't connect to ~('?http|server|host) | could not connect to ~\S+:\d
        net::~(open|read)timeout | net::err_~(connection|timed_out|internet|network) | typeerror: fetch failed | error sending request for url
        bad gateway | service unavailable | service temporarily unavailable | gateway time~-?out | 500~[: (]+internal server error
        returned error: 5~\d\d | status code~[: ]+5\d\d\b | http ~(error |status:? |response: |response code: )?5\d\d\b
        server error (5~\d\d | unexpected eof~$ | spurious network error | unexpected status~.{0,200}: 5\d\d\b | error 50~[0234]: | retry(total=0
        httperror: response code 5 | trouble with your network connection | tls: ~(bad record mac|use of closed) | timeout was reached
        contenttooshorterror | chunkedencodingerror | transfer closed with | download ~(failed|timed out) | failed to download ~.*(timeout|timed out|attempts)
        unable to establish ssl connection | ssl connection could not be established | no such device or address~.*:443 | urlopen error"),
    rule("build", Weight::Missing, r"
        no matching distribution found | could not find a version that satisfies | resolutionimpossible | no solution found when resolving
        version solving failed | npm ~(err!|error) (code (e404|etarget|eresolve|eusage|ejsonparse)|missing script) | no matching version found for
        err_pnpm_~(fetch_404|no_matching_version|outdated_lockfile) | lockfile ~(needs to be updated|would have been modified|had changes)
        lock file ~.*needs to be updated | couldn't find any versions for | no matching package named | failed to select a version for
        could not find artifact | failure to find ~.* in http | could not find ~[\w.-]+:[\w.-]+:\S+ | unknown revision | missing go.sum entry
        no required module provides package | updates to go.mod needed | could not find gem | could not find compatible versions
        requirements could not be resolved | unable to locate package | has no installation candidate | packagesnotfounderror
        error nu110~\d | manifest unknown | manifest for ~\S+ not found | pull access denied | unable to resolve action | unresolved dependency"),
    rule("build", Weight::Diagnostic, r"
        error ts~\d+: | error cs~\d+: | error c~\d{4}: | error lnk~\d+ | error fs~\d+: | error ~(ca|sa|ide)\d+: | ^error[e~\d+\]
        .java:~(\d+: error|\[\d+,\d+\] (error|cannot|incompatible|package|method|unreported)) | error: cannot find symbol
        ^e: ~.*\.kts?[:(] | [error] ~.*\.(scala|java|kt):\[?\d+[:,]\d+ | .go:~\d+:\d+: [a-z] | .py:~\d+(:\d+)?: (error:|[a-z]{1,4}\d{3,4}\b) | .pyi:~\d+: error:
        .py:~\d+:\d+ - error | .c:~\d+:\d+: (fatal )?error | .cc:~\d+:\d+: (fatal )?error | .cpp:~\d+:\d+: (fatal )?error | .h:~\d+:\d+: (fatal )?error
        .hpp:~\d+:\d+: (fatal )?error | .m:~\d+:\d+: error | .swift:~\d+:\d+: error | .dart:~\d+:\d+: error | .zig:~\d+:\d+: error | undefined reference to
        undefined symbols for architecture | ^syntaxerror: ~(invalid|unterm|unmatched|expected|unexpected (eof|char|ident)|f-string|missing|'[(\[{]')
        ^indentationerror: | ^taberror: | php parse error | ** (compileerror) | ^type error: | module not found: ~(error: )?can't resolve
        problem~s? \([1-9]\d* errors? | ^found ~[1-9]\d* errors?( in \d+|\.| \() | [error] found ~\d+ error | code style issues found | ^would reformat
        would be reformatted | imports are incorrectly sorted | ^diff in ~\S+( at line |:)\d+ | formatting violations | format violations
        checkstyle rule violations | you have ~[1-9]\d* (checkstyle|pmd) violation | inspected, ~[1-9]\d* offenses? detected | files were modified by this hook | files, ~\d+ style issue
        ^in ~\S+ line \d+:$ | .md:~\d+(:\d+)? (error )?md\d{3} | .rs:~\d+:\d+: error | file is not ~(properly formatted|`?go(fmt|imports))"),
    rule("out-of-memory", Weight::Hint, r"
        exit code~:? 137\b | exit status~:? 137\b | exited with ~(code |status )?137\b | exit value 137 | error 137~$ | ^killed~$
        killed ~ {4,}\S | signal: killed | signal: 9, sigkill | signal ~.?sigkill"),
    rule("worker-crash", Weight::Hint, r"
        segmentation fault | (core dumped) | sigsegv | sigbus | exit code~:? (139|134|-1073741819|3221225477)\b | status_access_violation"),
    rule("job-timeout", Weight::Hint, r"exit code~:? 124\b | final attempt failed. timeout of"),
    rule("runner-lost", Weight::Hint, r"process completed with exit code 143"),
    rule("runner-environment", Weight::Hint, r"
        docker: ~(command )?not found | docker-compose: ~(command )?not found | java: ~(command )?not found | git: ~(command )?not found
        gcc: ~(command )?not found | make: ~(command )?not found | python~3?: (command )?not found | node: ~(command )?not found
        mvn: ~(command )?not found | npm: ~(command )?not found | sudo: ~(command )?not found | unable to locate executable file
        error while loading shared libraries | was not found in the local cache | with architecture ~\S+ was not found for"),
    rule("build", Weight::BuildFailed, r"
        could not compile | compilation fail~(ed|ure)\b | failed to compile | fatal error compiling | maven-compiler-plugin~.*(fail|error) | [build failed]
        execution failed for task ~.*(compile|lint|checkstyle|spotless|detekt|format|pmd|spotbugs|javadoc|apicheck|rat')
        failed to execute goal ~\S*(checkstyle|spotless|enforcer|format|javadoc|pmd|spotbugs|findbugs|license|rat-plugin|japicmp)
        ninja: build stopped | ^cmake error | ** build failed ** | linker command failed | ld returned 1 exit status | error during build:
        build failed with ~\d+ error | ^modulenotfounderror: | ^importerror: | ^syntaxerror: | cannot find module ' | err_module_not_found
        : error: ~.*\[[a-z=-]+\]$ | ^- hook id: | run ~.*(prettier|spotless ?:?apply|cargo fmt|gofmt|clang-format|rubocop|ruff format|lint.*fix) | ^error: ~.*(not formatted|formatting|lint) | no rule to make target
        compilation error~ ?(:|$) | failed building wheel | metadata-generation-failed | some errors were emitted
        warnings found and -werror | lint found ~\d* ?errors | your code has been rated | failed to load config | invalid workflow file
        dockerfile parse error | : syntax error~(:|,| near| found) | (syntaxerror)"),
];

/// What to do about a cause.
pub fn hint(category: &str) -> &'static str {
    match category {
        "build" => "The code or its dependencies are at fault, and a rerun will fail again: fix the error.",
        "network" => "Rerun the job; if it recurs, retry or cache the download.",
        "package-registry" => "Rerun the job; if it recurs, cache the dependencies or use a mirror.",
        "rate-limited" => "Wait, then rerun; authenticate or cache the requests to raise the limit.",
        "runner-lost" => "Rerun the job; if it recurs at the same step, check that step's memory use.",
        "runner-environment" => "Rerun on another runner; if it recurs, repair or pin the runner's image.",
        "job-timeout" => "Look for a hang in the last lines before raising the limit.",
        "out-of-memory" => {
            "Lower the parallelism or use a larger runner, and check whether the change needs more memory."
        }
        "disk-full" => "Free disk space before this step, or use a larger runner.",
        "service-startup" => "Wait for the service's health check before using it, and read the service's own log.",
        "worker-crash" => "Rerun the job; a crash that recurs is a real bug, so keep its dump.",
        "ci-service" => "Check the CI service's status page, then rerun.",
        "ai-provider" => "Check the model provider's status and quota, or record its replies for tests.",
        _ => "Read the last error lines: `flakehost parse --excerpt` prints them.",
    }
}
