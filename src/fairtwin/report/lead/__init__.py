"""The first screen of an audit's report: the verdict, who is harmed, through what, and what that rests on."""
