package events

const klog = "W0801 12:00:00.000000      10 demo.go:1] "

// An example is a made-up log, and its events other than plain lines, one to a line.
type example struct{ log, want string }

// examples are grouped by parser.
var examples = map[string][]example{
	"chain": {
		{"Error: reading a: no such file", "chain failed | reading a: no such file"},
		{"error creating widget: it exists", "chain failed | error creating widget: it exists"},
		{"Error: checking hosts:\nnone answers", "chain failed | checking hosts: none answers"},
		{"Error: running ginkgo: exit status 7", "chain failed > exit-status 7 | running ginkgo: exit status 7"},
		{"Error: listing nodes: context deadline exceeded", "chain failed > timeout | listing nodes: context deadline exceeded"},
		{"the worker says it failed to start: no room", "chain logged | failed to start: no room"},
		{"there is no error here, and errors are rare", ""},
	},
	"logger": {
		{"F0801 12:00:00.000000      10 demo.go:1] no config", "chain failed | no config"},
		{`E0801 12:00:00.000000      10 demo.go:1] "Sync failed" err="no \"a\" here" pod="b/c"`, `chain logged | Sync failed: no "a" here`},
		{`Aug 01 12:00:00 host kubelet[7]: E0801 12:00:00.000000 7 run.go:72] "command failed" err="no cgroups"`, "chain failed by kubelet component | no cgroups"},
		{`time="noon" level=fatal msg="cannot start" error="old kernel" subsys=daemon`, "chain failed component | cannot start: old kernel"},
		{`{"level":"error","ts":1,"msg":"sync","error":"denied","n":2}`, "chain logged component | sync: denied"},
		{`time="noon" level=info msg="fine"` + "\n" + klog + "unable to find advice", ""},
	},
	"aws": {
		{"Error: a: operation error EC2: RunInstances, exceeded maximum number of attempts, 3, https response error StatusCode: 503, RequestID: r-1, api error Busy: try later",
			"chain failed > AWS EC2 RunInstances Busy 503 | try later"},
		{"Error: operation error IAM: GetRole, https response error StatusCode: 404, RequestID: r-2, NoSuchEntity: ", "chain failed > AWS IAM GetRole NoSuchEntity 404 | "},
		{"Error: operation error STS: GetCallerIdentity, get identity: get credentials: failed to refresh cached credentials, no role",
			"chain failed > AWS STS GetCallerIdentity no credentials | get identity: get credentials: failed to refresh cached credentials, no role"},
		{"error creating subnet: InvalidSubnet.Range: bad range\n\tstatus code: 400, request id: r-3", "chain failed > AWS InvalidSubnet.Range 400 | bad range"},
		{"User: arn:role/a is not authorized to perform: ec2:CreateTags", "chain logged > AWS ec2:CreateTags AccessDenied | User: arn:role/a is not authorized to perform: ec2:CreateTags"},
	},
	"gce": {
		{"Error: googleapi: Error 403: Required 'compute.routes.list' permission, forbidden", "chain failed > Google Cloud compute.routes.list forbidden 403 | Required 'compute.routes.list' permission"},
		{"Error: googleapi: Error 403: API is off.\nDetails:\n  {\"reason\": \"SERVICE_DISABLED\"}", "chain failed > Google Cloud SERVICE_DISABLED 403 | API is off."},
		{"Error: googleapi: Error 403: Slow down.\nDetails:\n[\n  {\n    \"@type\": \"a\"\n  }\n]\n, rateLimitExceeded", "chain failed > Google Cloud rateLimitExceeded 403 | Slow down."},
		{"Error: Get \"https://a\": oauth2: token expired", "chain failed > Google Cloud no credentials | token expired"},
	},
	"azure": {
		{"Error: PUT https://azure.example/subscriptions/1/disks/d\n" + rule + "\nRESPONSE 400: 400 Bad Request\nERROR CODE: Outer\n" + rule +
			"\n{\n  \"error\": {\n    \"message\": \"see details\",\n    \"details\": [\n      {\"message\": \"Error: too big\"}\n    ]\n  }\n}\n" + rule + "\nError: next",
			"chain failed > Azure PUT disks/d Outer 400 | Error: too big\nchain failed | next"},
		{`Error: compute#Create: StatusCode=409 -- Original Error: Code="Conflict" Message="in use" Target="a"`, "chain failed > Azure Conflict 409 | in use"},
	},
	"digitalocean": {
		{`Error: POST https://do.example/v2/volumes: 422 (request "r-4") no such region`, "chain failed > DigitalOcean POST /v2/volumes 422 | no such region"},
	},
	"field": {
		{`Error: [spec.a[0].b: Required value, spec.c: Forbidden: not here]`, "chain failed > field spec.a[0].b Required value | "},
		{`nodes.spec.size: Unsupported value: "x": try "y"`, `chain failed > field nodes.spec.size Unsupported value | "x": try "y"`},
		{"Error: Fetching: Forbidden: no", "chain failed | Fetching: Forbidden: no"},
	},
	"flag": {
		{"Error: unknown flag: --colour\nUsage:\n  paint wall [flags]\n\nFlags:\n  --strict   exit with error: if unsure", "chain failed by paint > flag --colour | unknown flag: --colour"},
		{"flag provided but not defined: -n\nUsage of /bin/e2e.test:\n  -a string\n    \tfailed to parse: ignore", "chain failed by e2e.test > flag -n | flag provided but not defined: -n"},
		{`Error: invalid argument "A=1" for "--feature-gates" flag: unrecognized feature gate: A`, "chain failed > feature-gate A | unrecognized feature gate: A"},
	},
	"boskos": {
		{`Error: init failed to get project from boskos: failed to get a "gpu" from boskos: resources not found`, "chain failed > boskos gpu none-free | resources not found"},
	},
	"task": {
		{klog + `error running task "Disk/a" (1m0s remaining to succeed): full`, "task retrying Disk/a | full"},
		{"Error: error running tasks: deadline exceeded executing task Disk/a. Example error: full", "task failed Disk/a | full"},
		{"Tasks: 1 done / 2 total; 1 can run\nTasks: 2 done / 2 total; 0 can run", "task began | \ntask passed | "},
	},
	"deletion": {
		{"volume:v-1\terror deleting resources, will retry: busy\nvpc:v-2\tstill has dependencies, will retry\nvolume:v-1\tok\nall is ok",
			"deletion retrying volume:v-1 | busy\ndeletion retrying vpc:v-2 dependencies | \ndeletion passed volume:v-1 | "},
	},
	"validation": {
		{"VALIDATION ERRORS\nKIND\tNAME\tMESSAGE\nNode\tn1\tcontrol-plane node \"n1\" is missing kube-scheduler pod\nWidget  w  is odd\n\nValidation Failed",
			"validation began | \nvalidation retrying n1 missing-pod | is missing kube-scheduler pod\nvalidation retrying Widget w row | is odd"},
		{klog + "(will retry): unexpected error during validation: no answer", "validation began | \nvalidation retrying the API api | no answer"},
	},
	"drain": {
		{`Cluster did not pass validation, will retry in "30s": node "n1" of role "node" is not ready, InstanceGroup "g" did not have enough nodes 1 vs 2.` + "\nCluster validated.",
			"validation began | \nvalidation retrying n1 node | \nvalidation retrying g group | did not have enough nodes 1 vs 2\nvalidation passed | "},
		{`error when evicting pods/"web-1" -n "a" (will retry after 5s): too many` + "\npod/web-1 evicted", "eviction retrying web-1 a | too many\neviction passed web-1 | "},
	},
	"ginkgo": {
		{"• [FAILED] [1.5 seconds]\nBoats [It] float\n/b.go:1\n\n  [FAILED] it sank\n  In [It] at: /b.go:2\n" + rule +
			"\n  [FAILED] once\n  In [It] at: /c.go:2\n↺ [FLAKEY TEST - TOOK 2 ATTEMPTS TO PASS] [2 seconds]\n" + rule +
			"\nSummarizing 2 Failures:\n  [FAIL] Boats [It] float [sig-sea]\n  /b.go:2\n  [INTERRUPTED] Cars [It] roll\n  /d.go:1\nRan 3 of 9 Specs in 4 seconds",
			"suite began | \ntest failed Boats [It] float [sig-sea] | it sank\ntest failed Cars [It] roll interrupted | "},
		{"• Failure [2.0 seconds]\nBoats\n/b.go:1\n  float [It]\n  /b.go:2\n\n  it sank\n\n  /b.go:3\n" + rule, "test failed Boats float [It] | it sank"},
		{"[SynchronizedBeforeSuite] [FAILED] [9.1 seconds]\n[SynchronizedBeforeSuite]\n/e.go:1\n\n  [FAILED] no nodes\n  In [SynchronizedBeforeSuite] at: /e.go:2",
			"test failed setup | no nodes"},
		{"Ran 0 of 9 Specs in 0.1 seconds\nFAIL! - Suite Timeout Elapsed -- 0 Passed", "suite failed timeout | \nsuite failed 9 no-specs | "},
		{"--- FAIL: TestBoat (0.10s)\n    boat_test.go:9: it sank", "test failed TestBoat | boat_test.go:9: it sank"},
		{"[FAILED] Failed to start a.service - A.", "chain logged | Failed to start a.service - A."},
	},
	"panic": {
		{"panic: no oars [recovered]\n\tpanic: no oars\n\ngoroutine 1 [running]:\npanic({0x1, 0x2})\n\t/go/panic.go:7 +0x1\nruntime.gopanic()\n\t/go/panic.go:8 +0x1\n" +
			"sea.example/boat/oar.(*Pair).Row(0x0)\n\t/src/oar/pair.go:12 +0x1d\nmain.main()\n\t/src/main.go:3 +0x1\n\ngoroutine 2 [select]:\nerrors.New(...)\n\t/go/errors.go:1",
			"panic failed sea.example/boat/oar.(*Pair).Row pair.go:12 | no oars [recovered]"},
	},
	"build": {
		{"go: downloading sea.example/boat v1.0.0\n# boat\noar/pair.go:3:9: undefined: Oar\nmake[1]: *** [Makefile:7: boat] Error 2\nmake: [clean] Error 1 (ignored)",
			"compiler failed oar/pair.go:3:9 | undefined: Oar\nmake failed by make boat 2 | "},
		{"go: sea.example/boat@v1 requires\n\tsea.example/oar@v0: unknown revision", "compiler failed by go | sea.example/boat@v1 requires sea.example/oar@v0: unknown revision"},
	},
	"terraform": {
		{"╷\n│ Warning: Old\n│ \n│ error reading this: harmless\n╵\n╷\n│ Error: Unsupported argument\n│ \n│   with aws_eip.a,\n│   on k.tf line 3, in resource \"aws_eip\" \"a\":\n│    3:   vpc = true\n│ \n│ No vpc here.\n╵",
			"terraform failed by Terraform aws_eip.a | Unsupported argument: No vpc here."},
		{"Error: Bad block\n\n  on k.tf line 9:\n   9: a {\n\nNo such block.\n\nall done", "terraform failed by Terraform k.tf:9 | Bad block: No such block."},
	},
	"shell": {
		{"+ echo 'Error: none'\n++ A=b /bin/kops get all\nError: gone", "shell began | \nshell began | \nchain failed by kops get | gone"},
		{"a.sh: line 3: jq: command not found\na.sh: line 4:  12 Killed  kops get", "shell failed by a.sh jq not-found | jq: command not found\nshell failed by a.sh kops get killed | 12 Killed  kops get"},
		{"+ helm install a\n+ kops-finish\n+ rm b\n+ EXIT_VALUE=2", "shell began | \nstage began teardown | \nshell began | \nshell failed helm install a exited | 2\nstage began exit | "},
		{"curl: (6) Could not resolve host: a", "shell logged by curl | (6) Could not resolve host: a"},
	},
	"machine": {
		{"== Downloading https://a/nodeup using curl ==\ncurl: (22) 404\n== All downloads failed; sleeping ==\n== Running nodeup ==",
			"boot-script retrying https://a/nodeup | curl: (22) 404\nboot-script retrying https://a/nodeup | \nboot-script passed | \nstage passed by curl boot | "},
		{klog + "got error running nodeup (will retry in 30s): no config\nsuccess", "nodeup retrying by nodeup nodeup | no config\nstage passed by nodeup boot | "},
		{`level=error msg="PullImage \"a:1\" failed" error="rpc error: code = NotFound desc = failed to pull and unpack image \"a:1\": failed to resolve reference \"a:1\": gone"` +
			"\n" + `level=info msg="Pulled image \"a:1\""`, "image-pull retrying a:1 | gone\nimage-pull passed a:1 | "},
		{klog + `Error attaching volume "v-1": in use`, "etcd retrying by etcd v-1 attach | in use"},
		{klog + "bootstrap [2001:db8::1]:99 verify err: no\n" + klog + "bootstrap 192.0.2.1:99 (certs: 3) success",
			"bootstrap retrying by kops-controller 2001:db8::1 | verify err: no\nbootstrap passed 192.0.2.1 | "},
		{"/bin/containerd: no such libc\ncontainerd.service: Main process exited, code=exited, status=1/FAILURE\nError: odd\nb.service: Main process exited, code=exited, status=1/FAILURE",
			"systemd failed by containerd | /bin/containerd: no such libc (code=exited, status=1/FAILURE)\nchain failed | odd"},
		{"[12.5] Out of memory: Killed process 7 (etcd) total-vm:1kB", "kernel logged by kernel etcd | "},
	},
	"stage": {
		{"Your cluster a is ready\nYour cluster b is big\nTest Suite Passed", "stage passed creation | \nstage passed tests | "},
		{"I0801 12:00:00.000000      10 log.go:1] Up: started\nI0801 12:00:00.000000      10 log.go:1] Up / check: failed in 1s\nCause: It broke.\n  Rule:     a\n  | Error: b",
			"verb began Up 10 | \nconclusion noted | It broke."},
	},
}

const rule = "--------------------------------------------------------------------------------"
