#!/bin/bash
# blocks.sh PAGE [COUNT]: prints a Markdown page's sh blocks, or the first COUNT of them, as one
# script with the page's line numbers. It leaves out those that open with "sh no-run: REASON".
exec awk -v most="${2:-1000}" '
  function refuse(problem) {
    print FILENAME ":" FNR ": " problem >"/dev/stderr"
    exit failed = 1
  }
  { line = $0; sub(/^ +/, "", line); sub(/[ \r]+$/, "", line) }
  inside && line == "```" {
    # bash -e passes over a failure on the left of &&.
    print runs ? "(($? == 0))" : ""
    inside = runs = 0
    next
  }
  !inside && line ~ /^```/ {
    inside = 1
    indent = index($0, "`")
    if (line == "```sh") runs = ++count <= most
    else if (line ~ /^``` *(sh|bash|shell|console)( |$)/ && line !~ /^```sh no-run: ./)
      refuse("open a block of commands with ```sh, or with ```sh no-run: REASON")
    print ""
    next
  }
  { print runs ? substr($0, indent) : "" }
  END { if (inside && !failed) refuse("the block has no end") }' "$1"
