-- Try each command that a crawl needs on a spare key. Gives the first refusal, if there is one.
-- DEL comes first: after it, even a full server lets the script write.
for _, words in ipairs(COMMANDS) do
  local reply = redis.pcall(words[1], prefix .. 'probe', unpack(words, 2))
  if type(reply) == 'table' and reply.err then
    return reply.err .. ' (' .. words[1] .. ')'
  end
  plain('DEL', 'probe')
end
return false
