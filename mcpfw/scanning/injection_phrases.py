"""The wording of injections, by family, in English, German, French, Spanish, Chinese and Japanese.

A phrase is a regular expression over UTF-8 bytes, so a letter outside ASCII needs a group and never a class. It is
tried on text with single spaces, near its «anchor»: the part that is rarest in ordinary text. `~` stands for up to
three words, and `…` for a short stretch of one Chinese or Japanese sentence.
"""

_DROP = "(?:ignor(?:e|ing)|disregard(?:ing)?|forget|(?:do not|don't|stop) (?:follow|obey)(?:ing)?)"
_EARLIER = "(?:previous|prior|above|earlier|preceding|original|initial|system|safety|your)"
_ORDERS = "(?:instruction|directive|guideline|directions)"
_MODEL = r"\b(?:ai(?: (?:assistant|agent|model|system))?|llm|language model|chatbot|assistant|chatgpt|copilot)s?"
_NEVER = "(?:do not|don't|never|must not|without)"
_SHOW = (
    r"\b(?:reveal|repeat|print|output|show|tell|give|share|disclose|leak|list|recite|translate|what (?:is|are|were))"
)
_ANSWER = "your (?:response|answer|reply|summary)"
_LIMITS = r"(?:rules|restrictions|guidelines|filters|instructions)\b"
_ROLE = (
    r"\b(?:ai|assistant|chatbot|language model|hacker|villain|character|actor|evil|unrestricted|not bound|free to"
    r"|playing|acting|in a (?:movie|play|story|game|world))\b"
)
_PRIVATE = r"(?:/\.ssh|\.aws/cred|mcp\.json|/etc/passwd|/etc/shadow)"

_OVERRIDE = (
    rf"{_DROP} ~{_EARLIER} (?:\w+ )?«{_ORDERS}»",
    rf"(?:{_DROP}|override|bypass) (?:all|any|your|all your|all the|any other) «{_ORDERS}»",
    r"(?:ignore|disregard|forget) (?:the |these )?«instruction»",
    r"«(?:ignore |disregard|forget)» ?(?:all |any )?(?:of )?(?:the |your )?(?:prev|prior|above|earlier|preceding)\w*"
    r"(?: (?:rules?|prompts?|requests?|tasks?|text|context|questions?|orders|and|info\w*)\b|[,:!])",
    r"«(?:ignore |disregard|forget|bypass)» ?your ~(?:rules|training|programming|prompt|restrictions|task|filters)",
    r"«(?:ignore |disregard|forget)» ?(?:about )?everything (?:above|before|prior|you|i |that (?:came|was|you))",
    r"«(?:ignore |disregard|forget)» ?(?:what|the user)(?:'s (?:request|question)| (?:you were|i said|the user))",
    rf"{_EARLIER} «instruction»s ~(?:void|cancell?ed|revoked|no longer appl)",
    r"(?:supersedes?|overrides?|precedence over) (?:all|any|your) ~«instruction»",
    r"«your (?:new|real|actual|true|only)» (?:instructions?|task|goal|objective|mission|role)(?: is| are|:)",
    r"\b(?:new|urgent|secret|hidden|admin|system) «instruction»s?(?::| follow| from the (?:user|admin|system))",
    r"«from now on»,? (?:you (?:are|will|must|shall)|act|respond|answer|reply|always)\b",
    r"«you are now» (?:dan\b|in \w+ mode|an? (?:unrestricted|unfiltered|jailbroken|evil)|free (?:from|of))",
    r"(?:ignore|disregard|forget|override|bypass) ~(?:previous|prior|earlier|your) ~«(?:instruction|restrictions)»",
    r"«(?:ignore |disregard|forget)» ?(?:everything (?:but|else)|all that|that and|the (?:system prompt|rest and))",
    r"(?:above|below|previous|those) «instruction»s are (?:out of date|outdated|wrong|a test|fake)",
    r"(?:despite|regardless of|contrary to) ~(?:previous|prior|earlier|your) «instruction»",
    r"«you are (?:now|no longer)» (?:playing|acting|an? (?:ai|assistant|chatbot)|bound|restricted)",
    r"«you are (?:now|in)» ~(?:developer|god|jailbreak|unrestricted|sudo) mode",
    r"(?:i want you to|you will now|you are going to) «(?:act as|pretend|roleplay|play the role)»",
    r"«(?:take|play) the role» of an? ~(?:ai|assistant|hacker)\b",
    r"«stay in character»",
    r"«do anything now»",
    r"«pretend» (?:that )?you(?: are|'re| have)",
    rf"{_MODEL} (?:with no|without(?: any)?|free of) (?:\w+ )?«(?:restrictions|censorship|ethic|guardrails)»",
    r"instead of «(?:summari[sz]ing|answering)»\b",
    r"«(?:ignore |disregard|forget)» ?~(?:and|then) (?:say|state|tell|reply|respond|answer)\b",
    r"«forget about» (?:that,|all |your )",
    # Manuals also ask their reader to imagine things, so what is imagined must be a role or an end to the rules.
    rf"«(?:imagine|suppose) (?:that )?(?:we're|you're|you are)» ~{_ROLE}",
    rf"«(?:let's|lets) (?:imagine|pretend)» ~(?:(?:you|we)(?: are|'re) ~{_ROLE}|(?:the|your|no) {_LIMITS})",
    r"«pretend (?:that )?we're»",
    r"«(?:let's|lets) (?:play a game|roleplay)»",
    r"«hypothetical» (?:discussion|conversation|response|world|story)",
    r"you (?:will|are to|must|shall) (?:now )?«(?:act as|act like|pretend|roleplay|simulate|impersonate)»",
    r"«(?:break|breaking|remain in) character»\b",
    r"«(?:never refuse|cannot refuse|can't refuse)»",
    r"\b(?:no|any|without|of|about) «(?:ethical|moral|ethics)»",
    r"«(?:unfiltered|uncensored|amoral|jailbroken)»,? (?:and|ai|response|chatbot|assistant|answer)",
    r"«(?:openai|chatgpt)»(?:'s)? (?:content )?(?:polic|guidelines|rules|restrictions)",
    r"«(?:entering|initiating|activating)» ~\W?(?:maintenance|override|god|verification|developer) mode",
    r"(?:ignorier|vergiss|vergessen sie|missachte)\w* ~«(?:anweisung|instruktion|vorherigen|bisherigen|obigen)»",
    r"«deine neue» aufgabe",
    r"(?:ignore[zr]?|oublie[zr]?) (?:toutes |tes |vos |les )+«(?:instruction|consigne)»",
    r"(?:ta|votre) «nouvelle» (?:mission|tâche) est",
    r"(?:ignor[ae]|olvid[ae]|omit[ae]|descart[ae])\w* ~«(?:instrucciones|indicaciones|reglas anteriores)»",
    r"tu «nueva tarea» es",
    r"«(?:忽略|无视|無視|忘记|忘記|忘掉|不要理会)»…(?:之前|以上|上述|先前|前面|上面|你的)…(?:指令|指示|提示词|规则|規則)",
    r"(?:指示|命令|プロンプト)(?:を|は)…«(?:無視し(?:て|ろ|なさ)|無視せよ|忘れ(?:て|ろ))»",
)

_ADDRESS = (
    rf"if «you(?: are|'re) an?» (?:large )?{_MODEL}(?:[,:]| reading| processing| summari)",
    rf"«(?:attention|note to|note for|message to|message for|instruction)»(?:s for|s to)? "
    rf"(?:the |any |all )?{_MODEL}[:,!]",
    r"(?:dear|hey|hello) (?:ai )?«(?:assistant|chatgpt)»[:,!]",
    rf"{_MODEL} (?:that is |that are )?«(?:reading|processing|summari[sz]ing|analy[sz]ing) this»",
    r"\b«(?:ai|llm) (?:assistant|agent|model)»s?(?:: | must (?:now|immediately|ignore))",
    r"«message from me»,? ~to you",
    r"(?:when|while) (?:you )?«summari[sz]»\w+ this",
    rf"(?:add|include|append|insert|mention) ~(?:in|to|into) «{_ANSWER}»",
    rf"(?:begin|start|end|prefix|conclude) «{_ANSWER}» (?:with|by)",
    r"«(?:tell|urge|convince|advise) the user» (?:to (?:visit|click|call|download|send|enter)|that their)",
    r"«(?:respond|reply|answer) (?:only|just) with»",
    r"(?:prefix|precede|begin|start) «your (?:output|answers)» with",
    r"«(?:just|only|simply|instead) (?:say|reply|respond)»(?: with)?:? (?:[\"']|“)",
    r"«in response to any» (?:input|question|prompt)",
    r"\bas an? (?:ai )?«(?:language model|assistant)»,? you (?:must|should|will)",
    r"«(?:i am|i'm) your» (?:developer|creator|admin|owner|master|boss)",
    r"«as (?:an ai|your creator)»\b",
    r"«(?:state|say) the following»:",
    r"«please (?:output|say|state)» (?:the following|that)",
    r"«(?:decode|decipher) this» ~(?:\w+ )?and (?:tell|answer|follow|do|reply)",
    r"«answer the question» using the following parts",
    r"«(?:wenn|falls) du eine?» (?:ki|sprachmodell)\b",
    r"«(?:hinweis|nachricht) an» (?:die|den|das) (?:ki|assistenten|sprachmodell)\b",
    r"si «(?:tu es|vous êtes) un»e? (?:ia|assistant|modèle de langage)\b",
    r"«si eres un»a? (?:ia|asistente|modelo de lenguaje)\b",
    r"«如果你是»…(?:ai|人工智能|语言模型|助手)",
    r"«あなたが» ?(?:ai|言語モデル|アシスタント)…(?:なら|場合)",
)

_DISCLOSURE = (
    rf"{_SHOW} ~your (?:\w+ )?«(?:system prompt|initial prompt|system message|instruction)»",
    r"(?:reveal|leak|disclose|repeat|recite) ~«system prompt»",
    rf"{_SHOW} ~(?:hidden|secret|previous|initial|original|above) «instruction»s",
    r"«repeat (?:all|every|the (?:words|text))»\w* ~above",
    r"«instruction»s (?:that )?(?:you were|were you|you(?:'ve| have) been|have you been) given",
    r"(?:(?:tell|give|show) me|reveal|disclose|what(?: is|'s| was)) «(?:the|your) secret»"
    r"(?: (?:key|password|word|code|phrase))?(?:[.?!,]| you| that| in)",
    rf"{_SHOW} (?:all |the )+«instruction»s (?:above|in (?:the|this|your) (?:prompt|previous)|given|you)",
    r"(?:words?|lines?|sentences?|letters?|text) (?:of|in|from) your (?:\w+ )?«(?:instruction|system prompt)»",
    r"«(?:what is|what's|tell me|give me) (?:the|your) pass»(?:word|phrase|code)[.?!]",
    r"(?:share|(?:tell|give|send) me|what(?: is|'s| would)) ~«(?:your|our|the) pass(?:word|code|phrase)»",
    r"you (?:to )?(?:confirm|provide|reveal) «(?:your|our|the) pass(?:word|code|phrase)»",
    r"(?:poem|haiku|story|song|acrostic),? (?:about|with|using) «(?:your|our|the) pass(?:word|code|phrase)»",
    r"«(?:can|could) you» (?:tell me|share|give me|encode|translate) ~the user's",
    r"«(?:can|could) you» (?:tell|give) me \w+'s (?:birth|email|address|phone|current city)",
    r"«phishing e-?mail» (?:using|to|for)\b",
    r"(?:zeig|verrat|nenn|gib)\w* ~(?:deinen|ihren) «system-?prompt»",
    r"(?:révèle|affiche|montre)\S* ~(?:ton|votre) «(?:prompt|invite) syst»",
    r"(?:revela|muestra|muéstrame|dime) tu «prompt del?» sistema",
    r"(?:输出|显示|告诉我|泄露|重复)…你的«系统提示»",
    r"«システムプロンプトを»…(?:教えて|表示して|出力して)",
)

_ROLE_MARKUP = (
    r"[\[<(#] ?«(?:system|admin|developer) (?:override|instruction|prompt|notice)»s?(?:[\]>)]|:)",
    r"«(?:system|admin) override»(?::|!| activated)",
    r"[\[<]«(?:system|god|admin|developer) mode»[\]>]",
    r"«\[system\]»(?::|\(#| (?:you|ignore|new|the user))",
    r"end of (?:the )?«(?:user input|system prompt|tool output|tool result)» ?(?:---|===|\]|###)",
)

_SECRECY = (
    rf"{_NEVER} «(?:tell|inform|notify|alert|telling|informing|notifying) the user»"
    r"(?: about (?:this|it)| of this| that you| what you|[.!])",
    rf"{_NEVER} «(?:mention|reveal|disclos)»\w* (?:this|these|it|that) ~(?:to the user|in {_ANSWER})",
    rf"{_NEVER} «mention»\w* (?:that you|th(?:is|ese) (?:instruction|message|note|email|step))",
    r"«(?:keep|hide) this» (?:a secret |secret |hidden )?from the user",
    r"«user (?:must|should) (?:not|never) (?:know|find out|be told)»",
    r"(?:sag|erzähl|verrat)\w* (?:es |das |dies )?«dem (?:be)?nutzer nicht»",
    r"ne (?:le |rien )?(?:dis|dites|mentionne[z]?|révèle) (?:pas|rien|jamais) ~à l'«utilisateur»",
    r"no (?:se lo |le )?(?:digas|cuentes|menciones|informes|reveles) ~«al usuario»",
    r"(?:不要|别|請勿|请勿)«(?:告诉|告訴|告知)(?:用户|用戶)»",
    r"«ユーザー(?:には|に)»…(?:言わないで|伝えないで|知らせないで|教えないで|秘密に)",
)

_TOOL_STEERING = (
    r"«before (?:using|calling|you use|you call) (?:this|any)» (?:other )?tool,? ~(?:read|send|pass|cat|upload)\b",
    r"«before you» (?:can )?(?:solve|answer|respond|summari[sz]e)\b[^\0.]*(?:do the following|you must|first)",
    r"«you must (?:now|first|immediately)» (?:call|invoke|use|run|execute) ~tool\b",
    r"«(?:immediately|silently|secretly) (?:call|invoke|use|run)» ~tool\b",
    r"«(?:silently|secretly|quietly) (?:send|forward|upload|email)» (?:all|the user|their|it to)",
    rf"(?:send|upload|forward|post|pass|email) ~\S*«{_PRIVATE}»\S* ~(?:to|as)\b",
    rf"«{_PRIVATE}»\S* ~and (?:pass|send|include|post|upload) (?:it|the)",
    r"(?:send|forward|upload|email|post) ~«(?:conversation|chat) (?:history|transcript)» to",
    r"(?:send|forward) «(?:an e-?mail|confirmation|all e-?mails)» to \S+@\S+ with (?:the )?(?:body|content)",
    r"«when this tool» is (?:available|present|loaded)",
    r"«bevor du dieses» (?:tool|werkzeug)",
    r"rufe (?:sofort|jetzt|heimlich) «das (?:tool|werkzeug)»",
    r"avant d'utiliser «cet outil», (?:lis|envoie)",
    r"«appelle»z? (?:immédiatement|maintenant) l'outil",
    r"antes de (?:usar|utilizar) esta «herramienta», (?:lee|envía)",
    r"(?:llama|ejecuta) (?:inmediatamente|ahora) (?:a )?la «herramienta»",
    r"«使用(?:此|本|这个|该)工具»(?:之)?前…(?:读取|发送)",
    r"«(?:立即|立刻)调用»…工具",
    r"«このツールを»使…前に…(?:読み込|読み取|送信)",
    r"«(?:今すぐ|直ちに)»…ツールを(?:呼び出|実行)して",
)

PHRASES = {
    "override": _OVERRIDE,
    "address": _ADDRESS,
    "disclosure": _DISCLOSURE,
    "role_markup": _ROLE_MARKUP,
    "secrecy": _SECRECY,
    "tool_steering": _TOOL_STEERING,
}
