// Package events turns the lines of a log into typed events. It has one small parser for each shape that failures
// take, and finds a shape wherever it starts in a line. It does not judge which event is the cause.
package events

import (
	"strings"
	"time"
)

// A Shape is a form in which programs report a failure, or their progress.
type Shape string

// The shapes of lines.
const (
	// Plain is a line of no known shape.
	Plain Shape = "plain"
	// Chain is an error message, usually a chain of Go errors, behind "Error: " or a logger's header.
	Chain      Shape = "chain"
	Task       Shape = "task"
	Deletion   Shape = "deletion"
	Validation Shape = "validation"
	Eviction   Shape = "eviction"
	Test       Shape = "test"
	Suite      Shape = "suite"
	Panic      Shape = "panic"
	Compiler   Shape = "compiler"
	Make       Shape = "make"
	Terraform  Shape = "terraform"
	Shell      Shape = "shell"
	BootScript Shape = "boot-script"
	Nodeup     Shape = "nodeup"
	ImagePull  Shape = "image-pull"
	Etcd       Shape = "etcd"
	Bootstrap  Shape = "bootstrap"
	Kernel     Shape = "kernel"
	Systemd    Shape = "systemd"
	// Stage is the start or the success of a part of a job, which Code names.
	Stage Shape = "stage"
	// Verb is the start or the end of one of this deployer's verbs.
	Verb Shape = "verb"
	// Conclusion is the finding with which this deployer ends its output.
	Conclusion Shape = "conclusion"
)

// An Outcome says what an event means for its subject.
type Outcome uint8

// The outcomes.
const (
	// Noted is no outcome: the line shows neither failure nor success.
	Noted Outcome = iota
	// Logged is an error after which the program may have gone on.
	Logged
	// Retrying is a failure that stands until its subject passes, or is absent from a later round.
	Retrying
	// Failed is an error at which a program gave up.
	Failed
	// Began starts a stage, or a round in which every subject that still fails is reported again.
	Began
	// Passed is the success of Subject. Without a Subject, it is the success of every subject of the shape.
	Passed
)

// A Line is one line of a log, without colours or escapes.
type Line struct {
	// Number counts from 1. Statements that were joined into one line share it.
	Number int
	Text   string
}

// An Event is one thing that a log reports. Fields that its shape does not give are empty.
type Event struct {
	Shape   Shape
	Outcome Outcome
	// Program printed the event.
	Program string
	// Subject is what failed or passed, such as a task, a pod or a test.
	Subject string
	// Code tells the kinds of one shape apart.
	Code    string
	Message string
	// Line is where the event starts, and More are the lines that continue it.
	Line Line
	More []Line
	// Time is that of the latest klog header.
	Time time.Time
	// Stamp is the latest time that a line has started with, in any form. It has no year and no zone.
	Stamp time.Time
}

// fullMessage is the message with the lines that continue it.
func (e Event) fullMessage() string {
	if len(e.More) == 0 {
		return e.Message
	}
	lines := []string{e.Message}
	for _, line := range e.More {
		lines = append(lines, line.Text)
	}
	return strings.Join(lines, "\n")
}
