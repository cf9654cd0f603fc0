package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/muster-ft/muster/internal/tool/answer"
)

// answerFlags say which of a program's output counts.
type answerFlags struct{ compare, ignore, expect []string }

func (f *answerFlags) define(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.compare, "compare", nil, "compare only the parts of its lines that match `REGEXP`; repeatable")
	flags.StringArrayVar(&f.ignore, "ignore", nil, "compare none of its lines that match `REGEXP`; repeatable")
	flags.StringArrayVar(&f.expect, "expect", nil, "want `TEXT` in its output, in place of the same lines; repeatable")
}

func (f *answerFlags) readAnswer(a *answer.Answer) error {
	return errors.Join(
		readEach(&a.Compare, "compare", f.compare, regexp.Compile),
		readEach(&a.Ignore, "ignore", f.ignore, regexp.Compile),
		readEach(&a.Expect, "expect", f.expect, expectedText),
	)
}

func expectedText(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%q is not UTF-8", text)
	}
	return strings.TrimSpace(text), nil
}
