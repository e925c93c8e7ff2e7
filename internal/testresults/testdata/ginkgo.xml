<?xml version="1.0" encoding="UTF-8"?>
  <testsuites tests="10" disabled="3" errors="1" failures="2" time="0.314607637">
      <testsuite name="Sample suite" package="/" tests="10" disabled="1" skipped="2" errors="1" failures="2" time="0.314607637" timestamp="2026-12-26T20:07:04">
          <properties>
              <property name="SuiteSucceeded" value="false"></property>
              <property name="SuiteHasProgrammaticFocus" value="false"></property>
              <property name="SpecialSuiteFailureReason" value=""></property>
              <property name="SuiteLabels" value="[]"></property>
              <property name="RandomSeed" value="1798315624"></property>
              <property name="RandomizeAllSpecs" value="false"></property>
              <property name="LabelFilter" value=""></property>
              <property name="FocusStrings" value=""></property>
              <property name="SkipStrings" value="\[Slow\]"></property>
              <property name="FocusFiles" value=""></property>
              <property name="SkipFiles" value=""></property>
              <property name="FailOnPending" value="false"></property>
              <property name="FailOnEmpty" value="false"></property>
              <property name="FailFast" value="false"></property>
              <property name="FlakeAttempts" value="0"></property>
              <property name="DryRun" value="false"></property>
              <property name="ParallelTotal" value="1"></property>
              <property name="OutputInterceptorMode" value=""></property>
          </properties>
          <testcase name="[BeforeSuite]" classname="Sample suite" status="passed" time="0.000149868">
              <system-err>&gt; Enter [BeforeSuite] TOP-LEVEL - example.com/sample/pods_test.go:12 @ 12/26/26 20:07:04.018&#xA;&lt; Exit [BeforeSuite] TOP-LEVEL - example.com/sample/pods_test.go:12 @ 12/26/26 20:07:04.018 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods run [fast]" classname="Sample suite" status="passed" time="0.300555216">
              <system-err>&gt; Enter [It] run - example.com/sample/pods_test.go:15 @ 12/26/26 20:07:04.018&#xA;&lt; Exit [It] run - example.com/sample/pods_test.go:15 @ 12/26/26 20:07:04.319 (301ms)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods fail" classname="Sample suite" status="failed" time="0.000507028">
              <failure message="wanted 1&#xA;got 2" type="failed">[FAILED] wanted 1&#xA;got 2&#xA;In [It] at: example.com/sample/pods_test.go:16 @ 12/26/26 20:07:04.32&#xA;</failure>
              <system-err>&gt; Enter [It] fail - example.com/sample/pods_test.go:16 @ 12/26/26 20:07:04.319&#xA;[FAILED] wanted 1&#xA;got 2&#xA;In [It] at: example.com/sample/pods_test.go:16 @ 12/26/26 20:07:04.32&#xA;&lt; Exit [It] fail - example.com/sample/pods_test.go:16 @ 12/26/26 20:07:04.32 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods flake" classname="Sample suite" status="passed" time="0.000314609">
              <system-err>&gt; Enter [It] flake - example.com/sample/pods_test.go:18 @ 12/26/26 20:07:04.32&#xA;[FAILED] Failure recorded during attempt 1:&#xA;the first attempt failed&#xA;In [It] at: example.com/sample/pods_test.go:20 @ 12/26/26 20:07:04.32&#xA;&lt; Exit [It] flake - example.com/sample/pods_test.go:18 @ 12/26/26 20:07:04.32 (0s)&#xA;&#xA;Attempt #1 Failed.  Retrying ↺ @ 12/26/26 20:07:04.32&#xA;&#xA;&gt; Enter [It] flake - example.com/sample/pods_test.go:18 @ 12/26/26 20:07:04.32&#xA;&lt; Exit [It] flake - example.com/sample/pods_test.go:18 @ 12/26/26 20:07:04.32 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods panic" classname="Sample suite" status="panicked" time="0.000118972">
              <error message="boom" type="panicked">[PANICKED] Test Panicked&#xA;In [It] at: example.com/sample/pods_test.go:23 @ 12/26/26 20:07:04.321&#xA;&#xA;boom&#xA;&#xA;Full Stack Trace&#xA;  example.com/sample.init.func2.4()&#xA;  &#x9;example.com/sample/pods_test.go:23 +0x25&#xA;</error>
              <system-err>&gt; Enter [It] panic - example.com/sample/pods_test.go:23 @ 12/26/26 20:07:04.32&#xA;[PANICKED] Test Panicked&#xA;In [It] at: example.com/sample/pods_test.go:23 @ 12/26/26 20:07:04.321&#xA;&#xA;boom&#xA;&#xA;Full Stack Trace&#xA;  example.com/sample.init.func2.4()&#xA;  &#x9;example.com/sample/pods_test.go:23 +0x25&#xA;&lt; Exit [It] panic - example.com/sample/pods_test.go:23 @ 12/26/26 20:07:04.321 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods wait" classname="Sample suite" status="pending" time="0">
              <skipped message="pending"></skipped>
          </testcase>
          <testcase name="[It] Pods skip" classname="Sample suite" status="skipped" time="0.000339615">
              <skipped message="skipped - no GPU"></skipped>
              <system-err>&gt; Enter [It] skip - example.com/sample/pods_test.go:25 @ 12/26/26 20:07:04.321&#xA;[SKIPPED] no GPU&#xA;In [It] at: example.com/sample/pods_test.go:25 @ 12/26/26 20:07:04.321&#xA;&lt; Exit [It] skip - example.com/sample/pods_test.go:25 @ 12/26/26 20:07:04.321 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods time out" classname="Sample suite" status="timedout" time="0.010708554">
              <failure message="A node timeout occurred" type="timedout">[TIMEDOUT] A node timeout occurred&#xA;In [It] at: example.com/sample/pods_test.go:26 @ 12/26/26 20:07:04.332&#xA;&#xA;This is the Progress Report generated when the node timeout occurred:&#xA;  Pods time out (Spec Runtime: 10ms)&#xA;    example.com/sample/pods_test.go:26&#xA;    In [It] (Node Runtime: 10ms)&#xA;      example.com/sample/pods_test.go:26&#xA;&#xA;    Spec Goroutine&#xA;    goroutine 24 [chan receive]&#xA;    &gt; example.com/sample.init.func2.7({0x8c44b0?, 0x3c3196064420?})&#xA;        example.com/sample/pods_test.go:26&#xA;      github.com/onsi/ginkgo/v2/internal.(*Suite).runNode.func3()&#xA;        github.com/onsi/ginkgo/v2@v2.21.0/internal/suite.go:894&#xA;      github.com/onsi/ginkgo/v2/internal.(*Suite).runNode in goroutine 19&#xA;        github.com/onsi/ginkgo/v2@v2.21.0/internal/suite.go:881&#xA;</failure>
              <system-err>&gt; Enter [It] time out - example.com/sample/pods_test.go:26 @ 12/26/26 20:07:04.322&#xA;[TIMEDOUT] A node timeout occurred&#xA;In [It] at: example.com/sample/pods_test.go:26 @ 12/26/26 20:07:04.332&#xA;&#xA;This is the Progress Report generated when the node timeout occurred:&#xA;  Pods time out (Spec Runtime: 10ms)&#xA;    example.com/sample/pods_test.go:26&#xA;    In [It] (Node Runtime: 10ms)&#xA;      example.com/sample/pods_test.go:26&#xA;&#xA;    Spec Goroutine&#xA;    goroutine 24 [chan receive]&#xA;    &gt; example.com/sample.init.func2.7({0x8c44b0?, 0x3c3196064420?})&#xA;        example.com/sample/pods_test.go:26&#xA;      github.com/onsi/ginkgo/v2/internal.(*Suite).runNode.func3()&#xA;        github.com/onsi/ginkgo/v2@v2.21.0/internal/suite.go:894&#xA;      github.com/onsi/ginkgo/v2/internal.(*Suite).runNode in goroutine 19&#xA;        github.com/onsi/ginkgo/v2@v2.21.0/internal/suite.go:881&#xA;&lt; Exit [It] time out - example.com/sample/pods_test.go:26 @ 12/26/26 20:07:04.332 (11ms)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods repeat" classname="Sample suite" status="passed" time="5.6301e-05">
              <system-err>&gt; Enter [It] repeat - example.com/sample/pods_test.go:27 @ 12/26/26 20:07:04.332&#xA;&lt; Exit [It] repeat - example.com/sample/pods_test.go:27 @ 12/26/26 20:07:04.333 (0s)&#xA;&#xA;Attempt #1 Passed.  Repeating ↺ @ 12/26/26 20:07:04.333&#xA;&#xA;&gt; Enter [It] repeat - example.com/sample/pods_test.go:27 @ 12/26/26 20:07:04.333&#xA;&lt; Exit [It] repeat - example.com/sample/pods_test.go:27 @ 12/26/26 20:07:04.333 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Pods are filtered [Slow]" classname="Sample suite" status="skipped" time="0">
              <skipped message="skipped"></skipped>
          </testcase>
      </testsuite>
  </testsuites>