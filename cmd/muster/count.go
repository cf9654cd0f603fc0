package main

import (
	"errors"
	"strconv"
	"strings"
)

// count is a flag's whole number as people type it. The stock flag refuses spaces, and reads 010 as 8.
type count int

func countFlag(target *int, initial int) *count {
	*target = initial
	return (*count)(target)
}

func (c *count) Set(text string) error {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return errors.New("it is not a whole number")
	}
	*c = count(n)
	return nil
}

func (c *count) String() string { return strconv.Itoa(int(*c)) }
func (*count) Type() string     { return "int" }
