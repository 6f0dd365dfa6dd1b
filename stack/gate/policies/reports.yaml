# An example. Put your own policies beside it, or in its place.
action: report.publish
kind: publish
identity: [args.report, args.version]
reviewers: [security]
