# Runs a repository's rules, and restates each as one for the command `report`, with its pattern as the justification.
def restate(pattern, decision="allow", *others, **named):
    places = [[place] if type(place) == "string" else place for place in pattern]
    spelled = ["\x1f".join(words) + "\x1e" for words in places]
    prefix_rule(["report"], decision=decision, justification="".join(spelled))

def run_rules(prefix_rule):
    pass
    RULES

run_rules(restate)
